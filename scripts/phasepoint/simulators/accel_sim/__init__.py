"""Accel-Sim and GPGPU-Sim."""
