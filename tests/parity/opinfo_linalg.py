"""The functions that opinfo.py calls in place of some ops of linear algebra.

Each is text that both Python and tch read. Vectors that are unique only up to a sign or a phase are
multiplied back together, and compared by their magnitudes; eigenvalues in no set order are sorted.
"""

from __future__ import annotations


def after(op: str, checks: str) -> str:
    return f"lambda *args, **options: (lambda r: ({checks}))(torch.{op}(*args, **options))"


def gram(vectors: str) -> str:
    return f"({vectors}.mH @ {vectors}).detach()"


def in_order(values: str) -> str:
    slants = (f"({values}.real + {slope} * {values}.imag).sort()[0]" for slope in (0.37, -1.9))
    return f"{values}.sum(-1), {', '.join(slants)}"


def singular_checks(v: str) -> str:
    first = "[..., : r[1].shape[-1]]"
    product = f"r[0]{first} * r[1].unsqueeze(-2) @ {v}{first}.mH"
    return f"r[1], {product}, r[0]{first}.abs(), {v}{first}.abs(), {gram('r[0]')}, {gram(v)}"


SCALED = "r[1] * r[0].unsqueeze(-2)"
# PyTorch also gives a gradient to the triangle that it does not read.
TRIANGLE = "L.triu() if upper else L.tril(), upper"

STAND_INS = {
    "linalg.svd": after("linalg.svd", singular_checks("r[2].mH")),
    "svd": after("svd", singular_checks("r[2]")),
    "linalg.eigh": after("linalg.eigh", f"r[0], r[1].abs(), {SCALED} @ r[1].mH, {gram('r[1]')}"),
    "linalg.eig": after(
        "linalg.eig",
        f"{in_order('r[0]')}, {SCALED} @ r[1].inverse(), r[1].abs().sum(-1)",
    ),
    "linalg.eigvals": after("linalg.eigvals", in_order("r")),
    "cholesky_solve": f"lambda B, L, upper=False: torch.cholesky_solve(B, {TRIANGLE})",
    "cholesky_inverse": f"lambda L, upper=False: torch.cholesky_inverse({TRIANGLE})",
    # The samples are not Hermitian, and the gradient has a meaning only where they are.
    "linalg.pinv.hermitian": "lambda A, hermitian: "
    "[torch.linalg.pinv(X, hermitian=hermitian) for X in (A.detach(), A + A.mH)]",
    # OpInfo's own functions for these variants.
    "linalg.lstsq.grad_oriented": "lambda *args, **options: "
    "torch.linalg.lstsq(*args, **options)[:2]",
    "linalg.pinv.singular": "lambda A, B: torch.linalg.pinv(A @ B.mT)",
}
