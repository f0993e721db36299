"""What a log line or a span says about a decision."""

from freshgate.records.decisions import Decision


def summary(decision: Decision, with_question: bool) -> dict[str, str | float | bool]:
    """Leaves out `detail` and the match's reason, which can quote words of the question."""
    facts = {
        "decision_id": decision.id,
        "tenant": decision.tenant,
        "route": decision.route,
        "status": decision.status,
        "reason": decision.reason,
        "freshness_class": decision.freshness_class,
        "locale": decision.locale,
        "question_hash": decision.question_hash,
        "intent_id": decision.intent_id,
        "answer_id": decision.answer_id,
        "similarity": decision.match.similarity if decision.match else None,
        "model_called": decision.model_called,
        "error": decision.error,
        "milliseconds": round(decision.milliseconds, 3),
        "question": decision.question if with_question else None,
    }
    return {name: value for name, value in facts.items() if value is not None and value != ""}
