"""The MATLAB toolbox's functions, under their own names, as a translation onto the engine."""

from .covariance import compass_param_covariance_info
from .files import compass_load, compass_run_models, compass_to_model, compass_to_table
from .learning import compass_deviance, compass_em
from .online import compass_filtering, compass_sampling
from .param import (
    Parameters,
    compass_create_state_space,
    compass_set_censor_threshold_proc_mode,
    compass_set_learning_param,
)

__all__ = [
    "Parameters",
    "compass_create_state_space",
    "compass_deviance",
    "compass_em",
    "compass_filtering",
    "compass_load",
    "compass_param_covariance_info",
    "compass_run_models",
    "compass_sampling",
    "compass_set_censor_threshold_proc_mode",
    "compass_set_learning_param",
    "compass_to_model",
    "compass_to_table",
]
