"""The sections of one run's report, in order. A section with nothing to show returns None."""

from collections.abc import Callable

from fedload_lab.report.parts import Section
from fedload_lab.report.run_view import RunView
from fedload_lab.report.sections.answer import answer_section
from fedload_lab.report.sections.attendance import attendance_section
from fedload_lab.report.sections.clients import clients_section
from fedload_lab.report.sections.clusters import clusters_section
from fedload_lab.report.sections.cold_start import cold_start_section
from fedload_lab.report.sections.convergence import convergence_section
from fedload_lab.report.sections.fleet_answer import fleet_answer_section
from fedload_lab.report.sections.privacy import privacy_section
from fedload_lab.report.sections.settings import settings_section
from fedload_lab.report.sections.traffic import traffic_section
from fedload_lab.report.sections.week import week_section

RUN_SECTIONS: list[Callable[[RunView], Section | None]] = [
    answer_section,
    convergence_section,
    clients_section,
    week_section,
    cold_start_section,
    traffic_section,
    privacy_section,
    attendance_section,
    clusters_section,
    settings_section,
]
# A masked pilot has no figures of single clients.
FLEET_SECTIONS: list[Callable[[RunView], Section | None]] = [
    fleet_answer_section,
    convergence_section,
    traffic_section,
    privacy_section,
    attendance_section,
    settings_section,
]
