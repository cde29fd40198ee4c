"""The rules on a Bernoulli bandit. Writes bandit-regret.png."""

import gymnasium
import numpy as np

import lewis_env
from lewis_harness.drawing import canvas, line_style

SPECS = [
    *("roth-erev", "bush-mosteller", "q-learning:epsilon=0.05", "simulated-annealing"),
    *("ucb1", "exp3.1", "pursuit"),
]
RUNS, PULLS = 40, 2000


def regret(spec, seed):
    env = gymnasium.make("lewis/Bandit-v0", probabilities=[0.2, 0.4, 0.8, 0.6], rounds=PULLS)
    learner = lewis_env.make_learner(spec)
    agent = learner(env.observation_space, env.action_space, np.random.default_rng([seed, 1]))
    observation, _ = env.reset(seed=seed)
    lost = []
    for _ in range(PULLS):
        arm = agent.act(observation)
        _, reward, _, _, info = env.step(arm)
        agent.learn(observation, arm, reward)
        lost.append(info["regret"])
    return np.cumsum(lost)


figure, (axes,) = canvas(7, 4.2)
for index, spec in enumerate(SPECS):
    runs = np.array([regret(spec, seed) for seed in range(RUNS)])
    mean, error = runs.mean(axis=0), 1.96 * runs.std(axis=0, ddof=1) / np.sqrt(RUNS)
    (line,) = axes.plot(mean, label=spec, **line_style(index))
    axes.fill_between(
        range(PULLS), mean - error, mean + error, color=line.get_color(), alpha=0.15, lw=0
    )
    print(f"{spec}: regret {mean[-1]:.0f} ± {error[-1]:.0f} after {PULLS:,} pulls")
axes.set(xlabel="pulls", ylabel="cumulative regret", title=f"{RUNS} runs, with 95 % bands")
axes.legend(frameon=False)
figure.savefig("bandit-regret.png")
