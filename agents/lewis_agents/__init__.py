"""Learners for signaling games: table rules, and Stable-Baselines3."""

from lewis_agents.automata import BushMosteller, LearningAutomaton
from lewis_agents.bandits import UCB1, Pursuit, ReinforcementComparison, SimulatedAnnealing
from lewis_agents.contract import ContractError, check_agent
from lewis_agents.exclusive import Exclusive
from lewis_agents.exp3 import Exp3, Exp3S, Exp31
from lewis_agents.inventing import Inventor, invention
from lewis_agents.native.compiler import CompileError
from lewis_agents.one_to_one import MatchingReceiver, MatchingSender, matching
from lewis_agents.pair import Pair
from lewis_agents.q_learning import QLearning, SmoothedReinforcement, SoftmaxQLearning
from lewis_agents.responding import BestResponseForAllWeKnow, WinStayLoseShift, best_response
from lewis_agents.roth_erev import (
    ARP,
    NegativeReinforcement,
    RandomizedReinforcement,
    RobustRothErev,
    RothErev,
    WinStayLoseInaction,
    WinStayLoseRandomize,
)
from lewis_agents.rows import boltzmann, epsilon_greedy, flush
from lewis_agents.rule import ALL, NOTHING, ROW, Move, Rule, parameter
from lewis_agents.sb3 import SB3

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
    "ContractError",
    "Exclusive",
    "Exp3",
    "Exp3S",
    "Exp31",
    "Inventor",
    "LearningAutomaton",
    "MatchingReceiver",
    "MatchingSender",
    "Move",
    "NegativeReinforcement",
    "Pair",
    "Pursuit",
    "QLearning",
    "RandomizedReinforcement",
    "ReinforcementComparison",
    "RobustRothErev",
    "RothErev",
    "Rule",
    "SimulatedAnnealing",
    "SmoothedReinforcement",
    "SoftmaxQLearning",
    "WinStayLoseInaction",
    "WinStayLoseRandomize",
    "WinStayLoseShift",
    "best_response",
    "boltzmann",
    "check_agent",
    "epsilon_greedy",
    "flush",
    "invention",
    "matching",
    "parameter",
]
