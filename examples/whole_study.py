"""A whole study of a network of your own. It prints its tables and saves three figures."""

from torch import nn, optim, tensor

from lewis_agents import frozen
from lewis_env import Game
from lewis_harness import compare, cross_play, simulate


class Network:  # REINFORCE, with a bonus for entropy
    def __init__(self, observation_space, action_space, rng):
        self.net = nn.Sequential(nn.Embedding(observation_space.n, 8), nn.Linear(8, action_space.n))
        self.optimizer, self.batch_size = optim.Adam(self.net.parameters(), lr=0.06), 100

    def policy(self):
        return self.net(tensor(range(self.net[0].num_embeddings))).softmax(1).detach().numpy()

    def act_batch(self, observations):
        return self.net(tensor(observations)).softmax(1).multinomial(1)[:, 0].numpy()

    def learn_batch(self, observations, actions, rewards):
        logs = self.net(tensor(observations)).log_softmax(1)
        gains = logs[range(len(actions)), actions] * tensor(rewards - rewards.mean())
        self.optimizer.zero_grad()
        (0.15 * (logs.exp() * logs).sum(1) - gains).mean().backward()
        self.optimizer.step()


game, learners = Game(types=4), [Network, "reinforce", "q-learning"]
options = {"runs": 30, "max_games": 8000, "checkpoints": 60, "seed": 0, "workers": 1}
study = compare(game, learners, keep=True, **options)
print(study, study.difference("Network", learners[1:], measure="games"), sep="\n\n", end="\n\n")
study.plot_curves("success").savefig("curves.png")
cross_play(study["Network"], game=game.replace(error=0.05)).plot().savefig("cross-play.png")
best = study["Network"].agents(study["Network"].success.argmax())
print(simulate(game, sender=frozen(best.sender), receiver=Network, **options))
new_type = [{"at": 4000, "prior": game.prior}]  # until then, the last type never occurs
recovery = compare(game.replace(prior=[1, 1, 1, 0]), learners, schedule=new_type, **options)
recovery.plot_curves("success", xscale="linear").savefig("recovery.png")
