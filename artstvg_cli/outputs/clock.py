"""Times and counts as people read them."""


def clock(time_s: float, decimals: int = 1) -> str:
    """hh:mm:ss.t"""
    minutes, ticks = divmod(round(time_s * 10**decimals), 60 * 10**decimals)
    return (
        f"{minutes // 60:02}:{minutes % 60:02}:{ticks / 10**decimals:0{3 + decimals}.{decimals}f}"
    )


def counted(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"
