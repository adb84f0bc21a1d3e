"""Numbers as the terminal and the report both show them."""

import pandas as pd


def unit_of(metric: str, data_unit: str) -> str:
    return {"mape": "%", "wmape": "%", "nrmse": ""}.get(metric, data_unit)


def format_number(value: float, scale: float = 1) -> str:
    """Formats a value with as many decimals as suit numbers of about the size `scale`."""
    if pd.isna(value):
        return ""
    scale = min(scale, 10 * abs(value) or scale)  # A diverged model must not round its rivals away.
    decimals = 4 if scale < 10 else 2 if scale < 1000 else 0
    return f"{value:,.{decimals}f}"
