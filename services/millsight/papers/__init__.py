"""The two published methods and their studies, behind the interfaces that ours have."""
