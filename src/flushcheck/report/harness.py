"""The harness's benchmark, as text and as JSON."""

from typing import Any

from flushcheck.bench.harness import Race


def harness_json(subject: str, race: Race) -> dict[str, Any]:
    drawing, standing, naive = race.drawing.seconds, race.standing.seconds, race.naive.seconds
    return {
        "format_version": 1,
        "subject": subject,
        "cases": race.cases,
        "cases_per_second": round(race.cases / standing, 1),
        "naive_cases_per_second": round(race.cases / naive, 1),
        "speedup": round(naive / standing, 2),
        "drawing_seconds": round(drawing, 2),
        "speedup_with_drawing": round((naive + drawing) / (standing + drawing), 2),
        "disagreements": len(race.disagreements),
        "disagreeing_cases": race.disagreements,
    }


def harness_text(race: Race) -> str:
    figures = (
        "{cases} cases: {cases_per_second} a second, against {naive_cases_per_second} on the naive"
        " harness.\nSpeed-up {speedup}x, or {speedup_with_drawing}x with the time to draw them"
        " added to both.\nCases that ended differently on the two: {disagreements}."
    ).format_map(harness_json("", race))
    return "\n\n".join([figures, *race.disagreements])
