"""The goals as a table and as a chart."""

from html import escape

from .harness import Goal, Table

WIDTH, TOP, ROW = 900, 56, 26
BARS_LEFT, GOAL_WIDTH, LONGEST = 430, 160, 2.0
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 } .soft { fill: #59636e }
.page { fill: #fff } .met { fill: #1a7f8e } .missed { fill: #d9822b } line { stroke: #1f2328 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .soft { fill: #9198a1 } .page { fill: #0d1117 } line { stroke: #e6edf3 }
}
"""


def verdict(goal: Goal) -> str:
    return "met" if goal.attainment() >= 1 else "missed"


def tabulate(goals: list[Goal]) -> Table:
    rows = [[goal.work, goal.against, goal.bound(), f"{goal.measured:.2f}×", verdict(goal)]
            for goal in goals]
    return Table("Goals", ["Work", "Against", "Goal", "Measured", "Result"], rows)


def draw_row(goal: Goal, y: int) -> str:
    length = min(goal.attainment(), LONGEST) * GOAL_WIDTH
    return (
        f'<text x="{BARS_LEFT - 10}" y="{y + 14}" text-anchor="end">{escape(goal.work)}'
        f'<tspan class="soft"> / {escape(goal.against)}</tspan></text>\n'
        f'<rect class="{verdict(goal)}" x="{BARS_LEFT}" y="{y}" '
        f'width="{length:.0f}" height="18"/>\n'
        f'<text x="{BARS_LEFT + max(length, GOAL_WIDTH) + 8:.0f}" y="{y + 14}">{goal.measured:.2f}×'
        f'<tspan class="soft"> (goal {goal.bound()})</tspan></text>\n'
    )


def draw(goals: list[Goal]) -> str:
    """A bar for each, scaled so that all goals lie on one line."""
    height, line_x = TOP + ROW * len(goals) + 10, BARS_LEFT + GOAL_WIDTH
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}">\n'
        f"<title>Seawall against its goals</title>\n<style>{STYLE}</style>\n"
        f'<rect class="page" width="{WIDTH}" height="{height}"/>\n'
        f'<text x="16" y="24">Seawall against its goals.<tspan class="soft"> Longer is better; '
        f"bars stop at {LONGEST:g}× the goal.</tspan></text>\n"
        + "".join(draw_row(goal, TOP + ROW * at) for at, goal in enumerate(goals))
        + f'<line x1="{line_x}" x2="{line_x}" y1="{TOP - 6}" y2="{height - 12}"/>\n'
        f'<text x="{line_x}" y="{TOP - 12}" text-anchor="middle">goal</text>\n</svg>\n'
    )
