"""Times as people read them."""


def clock(time_s: float) -> str:
    """hh:mm:ss.t"""
    minutes, tenths = divmod(round(time_s * 10), 600)
    return f"{minutes // 60:02}:{minutes % 60:02}:{tenths / 10:04.1f}"
