"""A fitted model run one trial at a time, as closed-loop experiments need."""
