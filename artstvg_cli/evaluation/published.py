"""The paper's figures (Gu et al., Tables 1 and 7): m_tIoU, m_vIoU, vIoU@0.3 and vIoU@0.5."""

PUBLISHED: dict[str, dict[str, tuple[float, float, float, float]]] = {
    "lf-1min": {
        "TubeDETR": (32.5, 20.8, 25.7, 8.7),
        "STCAT": (36.1, 23.2, 34.4, 10.4),
        "CG-STVG": (37.2, 24.3, 32.6, 10.9),
        "TA-STVG": (38.4, 25.2, 35.5, 12.1),
        "ART-STVG without memory": (30.1, 19.7, 25.5, 8.3),
        "ART-STVG": (39.1, 26.1, 36.8, 17.6),
    },
    "lf-3min": {
        "TubeDETR": (13.6, 6.4, 7.2, 2.9),
        "STCAT": (14.2, 8.4, 3.0, 0.1),
        "CG-STVG": (14.2, 8.7, 3.2, 0.3),
        "TA-STVG": (13.9, 8.5, 3.3, 0.2),
        "ART-STVG without memory": (16.2, 10.7, 10.5, 4.5),
        "ART-STVG": (23.0, 15.3, 20.1, 9.5),
    },
    "lf-5min": {
        "TubeDETR": (7.8, 3.9, 0.7, 0.1),
        "STCAT": (7.8, 4.4, 0.3, 0.0),
        "CG-STVG": (8.1, 4.7, 0.3, 0.0),
        "TA-STVG": (7.7, 4.5, 0.3, 0.0),
        "ART-STVG without memory": (9.2, 5.3, 4.5, 1.1),
        "ART-STVG": (15.0, 10.0, 11.4, 4.7),
    },
    "hcstvg-v2": {
        "TubeDETR": (53.9, 36.4, 58.8, 30.6),
        "STCAT": (56.6, 36.9, 60.3, 33.6),
        "STVGFormer": (58.1, 38.7, 65.5, 33.8),
        "CG-STVG": (60.0, 39.5, 64.5, 36.3),
        "TA-STVG": (60.4, 40.2, 65.8, 36.7),
        "ART-STVG without memory": (46.2, 29.9, 45.0, 21.1),
        "ART-STVG": (59.2, 39.2, 64.4, 33.2),
    },
}
