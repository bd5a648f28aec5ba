"""Allowances for what the textbook variance of a Gaussian process leaves out."""
