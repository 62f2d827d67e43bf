"""Write a SAT problem, in DIMACS form: find two factors of 32 bits of a prime."""

from itertools import count, product

BITS, PRIME = 32, (1 << 61) - 1
variables = count(1)
clauses: list[list[int]] = []


def gate(inputs: list[int], true_at: set[int]) -> int:
    """A variable that is true if the number of true inputs is one of these."""
    output = next(variables)
    for values in product((0, 1), repeat=len(inputs)):
        differs = [-one if value else one for one, value in zip(inputs, values, strict=True)]
        clauses.append([*differs, output if sum(values) in true_at else -output])
    return output


left, right = ([next(variables) for _ in range(BITS)] for _ in range(2))
columns: list[list[int]] = [[] for _ in range(2 * BITS + 1)]
for (i, a), (j, b) in product(enumerate(left), enumerate(right)):
    columns[i + j].append(gate([a, b], {2}))
for place, column in enumerate(columns[:-1]):
    while len(column) > 1:
        added, column = column[:3], column[3:]
        column.append(gate(added, {1, 3}))
        columns[place + 1].append(gate(added, {2, 3}))
    clauses += [[bit if PRIME >> place & 1 else -bit] for bit in column]
print("p cnf", next(variables) - 1, len(clauses))
for clause in clauses:
    print(*clause, 0)
