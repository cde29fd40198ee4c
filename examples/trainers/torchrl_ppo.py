"""Two independent PPO learners in TorchRL, on the turn-based environment."""

import sys

import torch
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl.envs import ExplorationType, PettingZooWrapper, set_exploration_type
from torchrl.modules import ProbabilisticActor
from torchrl.objectives import ClipPPOLoss

import lewis_env


def make_loss(agent, table):
    logits = TensorDictModule(table, [(agent, "observation")], [(agent, "logits")])
    actor = ProbabilisticActor(
        logits,
        in_keys={"logits": (agent, "logits")},
        out_keys=[(agent, "action")],
        distribution_class=torch.distributions.Categorical,
        return_log_prob=True,
        log_prob_key=(agent, "log_prob"),
    )
    loss = ClipPPOLoss(actor, None, entropy_coeff=0.15)
    loss.set_keys(action=(agent, "action"), sample_log_prob=(agent, "log_prob"))
    return actor, loss


def main(seed):
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    game = lewis_env.Game(types=3)
    env = PettingZooWrapper(lewis_env.env(game, one_hot=True), use_mask=True, seed=seed)
    agents = env.possible_agents
    tables = torch.nn.ModuleList(torch.nn.Linear(4, 3, bias=False) for _ in agents)
    actors, losses = zip(*map(make_loss, agents, tables), strict=True)
    policy = TensorDictSequential(*actors)
    optimizer = torch.optim.Adam(tables.parameters(), lr=0.1)

    for _ in range(40):
        with torch.no_grad(), set_exploration_type(ExplorationType.RANDOM):
            games = env.rollout(128, policy, break_when_any_done=False).reshape(-1, 2)
        for _ in range(4):
            optimizer.zero_grad()
            for turn, (agent, loss) in enumerate(zip(agents, losses, strict=True)):
                # Every actor acts at both steps of a game. Only its own turn counts, and the
                # payoff for it comes at the last step.
                moves = games[:, turn].select(agent)
                payoffs = games[:, -1]["next", agent, "reward"]
                moves["advantage"] = payoffs - payoffs.mean()
                terms = loss(moves)
                (terms["loss_objective"] + terms["loss_entropy"]).backward()
            optimizer.step()

    symbols = torch.eye(4)[:3]  # the fourth means "not your turn"
    with torch.no_grad():
        sender, receiver = (table(symbols).softmax(dim=1) for table in tables)
    print(f"success rate: {lewis_env.success_rate(game, sender, receiver):.3f}")


if __name__ == "__main__":
    main(seed=int(sys.argv[1]) if len(sys.argv) > 1 else 0)
