"""The parts of `witness`. Start at `method.py`. `auto` shares its responses, spaces and blending."""
