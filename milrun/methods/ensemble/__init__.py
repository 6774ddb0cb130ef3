"""The parts of `auto`. Each member turns a bag into a few numbers, from which a ridge regression learns."""
