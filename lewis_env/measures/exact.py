"""The exact evaluator: expectations in any game, from its script alone.

`policies` holds one array `[..., member, observation, action]` for each of `script.moves`. Leading
axes are batches. The policies are taken to be valid.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from lewis_env.checks import Floats, Ints
from lewis_env.games.script import (
    TYPE,
    Apply,
    Derive,
    Draw,
    Error,
    Move,
    Pick,
    Script,
    Step,
    Term,
    Variable,
)
from lewis_env.measures.contraction import Inputs, Link, Tensor, constant, contract, total

Policies = Sequence[Floats]
Result = TypeVar("Result")
CHUNK = 1 << 15  # entries of the largest array at a time, so that the work stays in the cache


def once_per_script(function: Callable[..., Result]) -> Callable[..., Result]:
    """Keeps a result as long as its script lives; `functools.cache` would keep the script too."""
    results: WeakKeyDictionary[Script, dict[Hashable, Result]] = WeakKeyDictionary()

    @wraps(function)
    def cached(script: Script, *arguments: Hashable) -> Result:
        known = results.setdefault(script, {})
        if arguments not in known:
            known[arguments] = function(script, *arguments)
        return known[arguments]

    return cached


def success_rate(script: Script, policies: Policies, errors: bool = False) -> Floats:
    """The chance that a game succeeds; for a population, the mean over its meetings."""
    return _mean(success_by_meeting(script, policies, errors))


def success_by_meeting(script: Script, policies: Policies, errors: bool = False) -> Floats:
    """`[..., meeting]`."""
    return _evaluate(script, policies, _success(script, errors))


def expected_payoff(script: Script, policies: Policies, move: int, errors: bool = True) -> Floats:
    """What the maker of move number `move` gets in one game."""
    return _mean(_evaluate(script, policies, _payoff(script, move, errors, False)))


def action_worths(script: Script, policies: Policies, move: int, errors: bool = True) -> Floats:
    """`[..., observation, action]`: what each entry of a move's policy adds to its payoff."""
    step = script.moves[move]
    plan = _payoff(script, move, errors, True)
    worths = _mean(_evaluate(script, policies, plan))
    by_entry = worths.reshape(step.observations, step.actions, *worths.shape[len(plan.variables) :])
    return by_entry.transpose(*range(2, by_entry.ndim), 0, 1)


def by_type(script: Script, policies: Policies, errors: bool) -> tuple[Floats, Floats]:
    """For a feedback loop: the chances `[..., type, next type]`, and the success `[..., type]`."""
    plans = _given_the_type(script, errors)
    chances, rates = (_mean(_evaluate(script, policies, plan)) for plan in plans)
    return np.moveaxis(chances, (0, 1), (-2, -1)), np.moveaxis(rates, 0, -1)


def mutual_information(script: Script, policies: Policies, errors: bool = False) -> Floats:
    """The bits on the type in what a receiver sees; the mean over receivers and meetings.

    What a receiver knows `untold`, as its need in a dialogue, does not count.
    """
    return _mean(_evaluate(script, policies, _information(script, errors)))


@once_per_script
def random_play(script: Script) -> float:
    """The success rate when every action is chosen alike."""
    if script.by_chance is not None:
        return script.by_chance
    steps = tuple(
        Draw(step.variable, (), np.full(step.actions, 1 / step.actions), 0)
        if isinstance(step, Move)
        else step
        for step in script.steps
    )
    return _expectation(replace(script, steps=steps), script.success, False).compute({}).item()


def bits(joint: Floats) -> Floats:
    """The mutual information of `joint[type, message, ...]`."""
    occurs = joint > 1e-300
    ratio = np.divide(joint, total(joint, 0), out=np.ones_like(joint), where=occurs)
    np.divide(ratio, total(joint, 1), out=ratio, where=occurs)
    return np.maximum(total(total(joint * np.log2(ratio))[0])[0], 0)


def causes(step: Step) -> tuple[Variable, ...]:
    """The variables on which a step depends directly."""
    if isinstance(step, Draw):
        return step.given
    if isinstance(step, Pick):
        return ()
    if isinstance(step, Derive | Apply):
        return step.sources
    return step.sees if isinstance(step, Move) else (step.source,)


@once_per_script
def _success(script: Script, errors: bool) -> Tensor:
    return _expectation(script, script.success, errors)


@once_per_script
def _given_the_type(script: Script, errors: bool) -> tuple[Tensor, Tensor]:
    every_type = Draw(TYPE, (), np.ones(script.sizes[TYPE]), 0)
    given = replace(script, steps=(every_type, *script.steps[1:]))
    onward = _expectation(given, (), errors, (TYPE, script.next_type or TYPE))
    return onward, _expectation(given, script.success, errors, (TYPE,))


@once_per_script
def _payoff(script: Script, move: int, errors: bool, by_action: bool) -> Tensor:
    step = script.moves[move]
    kept, left_out = ((*step.sees, step.variable), step.variable) if by_action else ((), None)
    terms = [_expectation(script, term, errors, kept, left_out) for term in step.payoff]
    if len(terms) == 1:
        return terms[0]
    nothing = constant(kept, np.zeros([script.sizes[v] for v in kept]))
    return _combined(sum, [nothing, *terms], kept)


@once_per_script
def _information(script: Script, errors: bool) -> Tensor:
    receivers = [move for move in script.moves if move.response is not None] or script.moves[-1:]
    joints = [_expectation(script, (), errors, (TYPE, *move.sees)) for move in receivers]

    def all_bits(arrays: Iterable[Floats]) -> Floats | float:
        return sum(bits(joint.reshape(len(joint), -1, joint.shape[-1])) for joint in arrays)

    untold = [_expectation(script, (), errors, (TYPE, *script.untold))] if script.untold else []
    known = all_bits(joint.compute({}) for joint in untold)

    def mean_bits(arrays: list[Floats]) -> Floats:
        return np.maximum(all_bits(arrays) / len(arrays) - known, 0)

    return _combined(mean_bits, joints, ())


def _combined(
    function: Callable[..., Floats], tensors: list[Tensor], variables: tuple[Variable, ...]
) -> Tensor:
    return Tensor(
        variables,
        lambda inputs: function([tensor.compute(inputs) for tensor in tensors]),
        frozenset().union(*(tensor.inputs for tensor in tensors)),
        max(tensor.entries for tensor in tensors),
    )


def _expectation(
    script: Script,
    term: Term,
    errors: bool,
    kept: tuple[Variable, ...] = (),
    left_out: Variable | None = None,
) -> Tensor:
    """Chance times `term`, for each value of the kept variables, with no policy for `left_out`."""
    assert not script.structured
    sizes = list(script.sizes)
    tensors: list[Tensor] = []
    links: list[Link] = []
    for variables, table in term:
        if table is not None:
            tensors.append(constant(variables, table))
            continue
        first, second = variables
        if sizes[first] != sizes[second]:
            tensors.append(constant(variables, np.eye(sizes[first], sizes[second])))
        elif first != second:
            links.append(_error(first, second, 0))
    # A step on which nothing of this depends sums to 1.
    needed = {*kept, *(v for factor in term for v in factor.variables)}
    numbers = {move.variable: number for number, move in enumerate(script.moves)}
    for step in reversed(script.steps):
        if step.variable not in needed or step.variable == left_out:
            continue
        needed.update(causes(step))
        variables = (*causes(step), step.variable)
        step = step.played() if errors and isinstance(step, Error) else step
        if isinstance(step, Draw):
            tensors.append(constant(variables, step.chances))
        elif isinstance(step, Derive) and step.also:
            tensors.append(constant(variables, np.eye(sizes[step.variable])[step.values]))
        elif isinstance(step, Derive):
            links.append(Link(step.source, step.variable, None, step.values))
        elif isinstance(step, Error):
            links.append(_error(step.source, step.variable, step.rate if errors else 0))
        else:
            tensors.append(_policy(numbers[step.variable], variables, sizes))
    axes: list[Variable] = []
    for variable in kept:
        if variable in axes:  # a second axis for it is a copy of it
            links.append(_error(variable, len(sizes), 0))
            sizes.append(sizes[variable])
        axes.append(len(sizes) - 1 if variable in axes else variable)
    return contract(sizes, tensors, links, tuple(axes))._replace(variables=kept)


def _policy(move: int, variables: tuple[Variable, ...], sizes: list[int]) -> Tensor:
    shape = [sizes[v] for v in variables]

    def read(inputs: Inputs) -> Floats:
        return inputs[move].reshape(*shape, -1)

    return Tensor(variables, read, frozenset([move]), math.prod(shape))


def _error(source: Variable, variable: Variable, rate: float) -> Link:
    def mix(array: Floats, axis: int) -> Floats:
        each = rate / (array.shape[axis] - 1)
        mixed = (1 - rate - each) * array
        mixed += each * total(array, axis)
        return mixed

    return Link(source, variable, mix if rate else None)


def _evaluate(script: Script, policies: Policies, plan: Tensor) -> Floats:
    """`[*variables, ..., meeting]`."""
    if script.members > 1 and len(plan.inputs) == 1:  # once for each member is enough
        (move,) = plan.inputs
        alone = np.arange(script.members)[:, None].repeat(len(script.moves), axis=1)
        return _in_chunks(script, policies, plan, alone).take(script.meetings[:, move], axis=-1)
    return _in_chunks(script, policies, plan, script.meetings)


def _in_chunks(script: Script, policies: Policies, plan: Tensor, meetings: Ints) -> Floats:
    shapes = {policy.shape[:-3] for policy in policies}
    batch = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    by_run = {move: _by_run(policies[move], batch) for move in plan.inputs}
    axes, runs = [script.sizes[v] for v in plan.variables], math.prod(batch)
    if by_run and script.members == len(meetings) == 1 and 0 < runs * plan.entries <= CHUNK:
        # One chunk: a small call would spend most of its time on the loop.
        inputs = {move: _batch_last(policy[:, 0]) for move, policy in by_run.items()}
        return plan.compute(inputs).reshape(*axes, *batch, 1)
    found = np.empty((*axes, runs, len(meetings)))
    step = max(1, CHUNK // plan.entries)
    run_step = max(1, step // len(meetings))
    for run in range(0, runs, run_step):
        for first in range(0, len(meetings), step):
            inputs = {}
            for move, policy in by_run.items():
                chunk = policy[run : run + run_step]
                if script.members > 1:
                    chunk = chunk.take(meetings[first : first + step, move], axis=1)
                inputs[move] = _batch_last(chunk.reshape(-1, *chunk.shape[2:]))
            values = plan.compute(inputs)
            place = found[..., run : run + run_step, first : first + step]
            place[...] = values.reshape(place.shape) if inputs else values[..., None]
    return found.reshape(*axes, *batch, len(meetings))


def _by_run(policy: Floats, batch: tuple[int, ...]) -> Floats:
    shape = policy.shape[-3:]
    if policy.shape[:-3] != batch:
        policy = np.broadcast_to(policy, batch + shape)
    return policy.reshape(-1, *shape)


def _batch_last(policies: Floats) -> Floats:
    """NumPy is fast along the innermost axis in memory, so that should be the longer one."""
    view = policies.transpose(1, 2, 0)
    return view.copy() if len(policies) > policies.shape[-1] else view


def _mean(by_meeting: Floats) -> Floats:
    # NumPy sums each contiguous row by itself, whatever the batch.
    return by_meeting[..., 0][()] if by_meeting.shape[-1] == 1 else by_meeting.mean(axis=-1)
