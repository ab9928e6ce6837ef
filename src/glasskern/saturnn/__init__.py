"""SATURNN (Guyomard, Barbosa and Fillatre, 2023): a wide network of one-column neurons.

A wide network stays near its random start, and there it acts as a kernel machine. So this package
holds the network, the kernel of one start, that kernel's mean over all starts, and exact logistic
regression in either.
"""
