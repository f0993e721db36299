"""The request path: normalise, eligibility, exact, semantic, gate; on a miss: coalesce, retrieve, generate, queue."""
