"""Re-identification: knowing a log end, or a whole stack, again in another picture.

- `descriptors` samples the grain of each end, and `likeness` scores whether two ends are one log.
- `registration` finds one set of ends among another, with `geometry` and `assignment`.
- `signature` packs the ends of a stack's face, and `comparison` says whether two are the same wood.
  Where they share no grain, it asks `layouts`.
- `index` finds a face again among many thousands.
"""
