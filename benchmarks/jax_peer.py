"""Greedy Q-learning with `vmap` over runs and `scan` over games. It checks for no convention."""

import time
from collections.abc import Callable

import jax
import jax.numpy as jnp


def prepared(types: int, runs: int, games: int) -> Callable[[], float]:
    """Compiled, and checked to learn. The result plays again and gives seconds a game."""

    def choose(row: jax.Array, u: jax.Array) -> jax.Array:
        ties = jnp.cumsum(row == row.max())
        return jnp.sum(ties <= u * ties[-1])

    def game(
        tables: tuple[jax.Array, jax.Array], u: jax.Array
    ) -> tuple[tuple[jax.Array, ...], jax.Array]:
        sender, receiver = tables
        true_type = (u[0] * types).astype(jnp.int32)
        signal = choose(sender[true_type], u[1])
        response = choose(receiver[signal], u[2])
        payoff = (response == true_type).astype(jnp.float32)
        sender = sender.at[true_type, signal].add(0.1 * (payoff - sender[true_type, signal]))
        receiver = receiver.at[signal, response].add(0.1 * (payoff - receiver[signal, response]))
        return (sender, receiver), payoff

    @jax.jit
    def play(key: jax.Array) -> jax.Array:
        tables = (jnp.ones((runs, types, types)),) * 2
        numbers = jax.random.uniform(key, (games, runs, 3))
        return jax.lax.scan(jax.vmap(game), tables, numbers)[1][-1].mean()

    key = jax.random.key(0)
    if play(key) < 0.5:
        raise RuntimeError("the JAX version does not learn")

    def seconds_a_game() -> float:
        began = time.process_time()  # so that it gains nothing from a second core
        play(key).block_until_ready()
        return (time.process_time() - began) / (runs * games)

    return seconds_a_game
