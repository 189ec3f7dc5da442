"""The same models in other tools. Each module imports its tool, so import it late."""
