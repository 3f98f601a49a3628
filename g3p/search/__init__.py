"""MOG3P-MI: grammar-guided genetic programming under SPEA2, on a bitset kernel."""
