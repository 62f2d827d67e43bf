"""Run a workload with back ends attached, and keep their traces."""
