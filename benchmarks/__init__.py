"""Speed and calibration measurements. `python -m benchmarks` prints the speed table."""
