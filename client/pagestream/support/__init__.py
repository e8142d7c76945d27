"""Holds what several commands and the gateway share, and the SDK does not use."""
