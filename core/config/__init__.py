"""Reads settings files, and says what is wrong with them."""
