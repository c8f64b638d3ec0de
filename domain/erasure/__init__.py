"""Erasing a person: what each attachment holds, and what is left of it afterwards."""
