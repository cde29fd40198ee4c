"""A Numba pipeline for short rows.

LLVM tunes loops for long arrays: it unrolls them, and leaves a row of eight to the scalar
remainder. Here a loop is one vector wide, with its tail masked where the processor can. It also
stops two things that would quietly spoil a user's rule.
"""

import random
from functools import cache
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import analysis, compiler, compiler_machinery, errors, lowering, typed_passes

from lewis_env.checks import InputError

UNSEEDED = "Compiled, the global generators would ignore the seed. Use move.rng.random()."
FRACTION = "a rule stores a fraction in an array of integers. Make it of floats in start()"


class _Lower(lowering.Lower):
    def lower_getitem(self, result: Any, expr: Any, array: Any, index: Any, signature: Any) -> Any:
        if expr.op == "getitem":  # a constant index may be negative
            signature = self._unwrapped(signature)
        return super().lower_getitem(result, expr, array, index, signature)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        kind, stored = signature.args[0], self.typeof(value.name)
        whole = isinstance(kind, types.Array) and isinstance(kind.dtype, types.Integer)
        if whole and isinstance(stored, types.Float) and self.context.enable_boundscheck:
            self._refuse_fraction(self.loadvar(value.name))
        return super().lower_setitem(array, index, value, self._unwrapped(signature))

    def lower_assign(self, kind: Any, assignment: Any) -> Any:
        used = getattr(kind, "pymod", None) or getattr(
            getattr(kind, "typing_key", 0), "__self__", 0
        )
        if used in (random, np.random) or isinstance(used, random.Random | np.random.RandomState):
            raise errors.TypingError(UNSEEDED, assignment.loc)
        return super().lower_assign(kind, assignment)

    def pre_lower(self) -> None:
        super().pre_lower()
        self._last_jumps: dict[int, Any] = {}

    def lower_block(self, block: Any) -> None:
        super().lower_block(block)
        self._last_jumps[id(block)] = self.builder.block.terminator

    def post_lower(self) -> None:
        super().post_lower()
        for loop in analysis.compute_cfg_from_blocks(self.blocks).loops().values():
            tag, header = self._loop_tag(), self.blkmap[loop.header]
            for label in loop.body:
                if header in (jump := self._last_jumps[id(self.blocks[label])]).operands:
                    jump.set_metadata("llvm.loop", tag)

    def _refuse_fraction(self, number: Any) -> None:
        builder = self.builder
        kept = builder.sitofp(builder.fptosi(number, ir.IntType(64)), number.type)
        with builder.if_then(builder.fcmp_unordered("!=", kept, number), likely=False):
            self.return_exception(InputError, (FRACTION,))

    def _unwrapped(self, signature: Any) -> Any:
        """Code whose bounds go unchecked is our own, and computes no negative index."""
        array, index, *value = signature.args
        if self.context.enable_boundscheck or not isinstance(array, types.Array):
            return signature
        if isinstance(index, types.Integer):
            index = types.uintp
        elif isinstance(index, types.BaseTuple) and all(
            isinstance(i, types.Integer) for i in index
        ):
            index = types.UniTuple(types.uintp, len(index))
        return signature.replace(args=(array, index, *value))

    def _loop_tag(self) -> Any:
        module = self.module
        hints = [["llvm.loop.unroll.disable"], ["llvm.loop.interleave.count", ir.IntType(32)(1)]]
        if _has_masks():
            hints.append(["llvm.loop.vectorize.predicate.enable", ir.IntType(1)(1)])
        nodes = [module.add_metadata(hint) for hint in hints]
        tag = ir.MDValue(module, nodes, name=str(len(module.metadata)))
        tag.operands = (tag, *nodes)  # LLVM wants a loop's node to name itself first
        return tag


@cache
def _has_masks() -> bool:
    return bool(binding.get_host_cpu_features().get("avx512f"))


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "lewis_lowering"
    lowering_class = _Lower


class Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, about)
            for step, about in manager.passes
        ]
        manager.finalize()
        return [manager]
