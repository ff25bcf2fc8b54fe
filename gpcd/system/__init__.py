"""The machine: devices, random streams, and files that are written whole or not at all."""
