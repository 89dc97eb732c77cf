"""Tasks under conditions, repeated: the file, the runs under one cap, and the figures."""

from .experiment import Experiment, load_experiment
from .figures import Figures, cost
from .results import Results, read_design, results_of, save_results
from .runner import Budget, Watcher, run_experiment
from .trials import Trial, read_trial, spent

__all__ = [
    "Budget",
    "Experiment",
    "Figures",
    "Results",
    "Trial",
    "Watcher",
    "cost",
    "load_experiment",
    "read_design",
    "read_trial",
    "results_of",
    "run_experiment",
    "save_results",
    "spent",
]
