"""The coronal magnetic field above a magnetogram: its solution, its lines and its open regions."""
