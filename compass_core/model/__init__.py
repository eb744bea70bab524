"""The model file and its equations, and how a table and a model become the engine's arrays."""
