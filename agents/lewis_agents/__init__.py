"""Learners for signaling games: table rules, PyTorch networks, and Stable-Baselines3."""

from lewis_agents.codes.learners import CompositionalReceiver, CompositionalSender, compositional
from lewis_agents.neural.baselines import Gumbel, Reinforce, Supervised, reinforce_supervised
from lewis_agents.neural.sb3 import SB3
from lewis_agents.rules.automata import BushMosteller, LearningAutomaton
from lewis_agents.rules.bandits import UCB1, Pursuit, ReinforcementComparison, SimulatedAnnealing
from lewis_agents.rules.exclusive import Exclusive
from lewis_agents.rules.exp3 import Exp3, Exp3S, Exp31
from lewis_agents.rules.frozen import Frozen, frozen
from lewis_agents.rules.inventing import Inventor, invention
from lewis_agents.rules.one_to_one import MatchingReceiver, MatchingSender, matching
from lewis_agents.rules.q_learning import QLearning, SmoothedReinforcement, SoftmaxQLearning
from lewis_agents.rules.responding import BestResponseForAllWeKnow, WinStayLoseShift, best_response
from lewis_agents.rules.roth_erev import (
    ARP,
    NegativeReinforcement,
    RandomizedReinforcement,
    RobustRothErev,
    RothErev,
    WinStayLoseInaction,
    WinStayLoseRandomize,
)
from lewis_agents.rules.rows import boltzmann, epsilon_greedy, flush
from lewis_agents.runtime.compile_errors import CompileError
from lewis_agents.runtime.contract import ContractError, check_agent
from lewis_agents.runtime.equations import ALL, NOTHING, ROW, Move
from lewis_agents.runtime.pair import Pair
from lewis_agents.runtime.rule import Rule, parameter
from lewis_agents.two_way.cross_situational import CrossSituational
from lewis_agents.two_way.lexicon import Lexicon

__all__ = [
    "ALL",
    "ARP",
    "NOTHING",
    "ROW",
    "SB3",
    "UCB1",
    "BestResponseForAllWeKnow",
    "BushMosteller",
    "CompileError",
    "CompositionalReceiver",
    "CompositionalSender",
    "ContractError",
    "CrossSituational",
    "Exclusive",
    "Exp3",
    "Exp3S",
    "Exp31",
    "Frozen",
    "Gumbel",
    "Inventor",
    "LearningAutomaton",
    "Lexicon",
    "MatchingReceiver",
    "MatchingSender",
    "Move",
    "NegativeReinforcement",
    "Pair",
    "Pursuit",
    "QLearning",
    "RandomizedReinforcement",
    "Reinforce",
    "ReinforcementComparison",
    "RobustRothErev",
    "RothErev",
    "Rule",
    "SimulatedAnnealing",
    "SmoothedReinforcement",
    "SoftmaxQLearning",
    "Supervised",
    "WinStayLoseInaction",
    "WinStayLoseRandomize",
    "WinStayLoseShift",
    "best_response",
    "boltzmann",
    "check_agent",
    "compositional",
    "epsilon_greedy",
    "flush",
    "frozen",
    "invention",
    "matching",
    "parameter",
    "reinforce_supervised",
]
