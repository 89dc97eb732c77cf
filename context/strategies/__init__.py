"""The strategies that users combine, and when each acts."""
