"""A bar chart of times, as SVG."""
WIDTH, LABELS, ROW = 640, 100, 30


def bars(title: str, milliseconds: dict[str, float]) -> str:
    rows = sorted(milliseconds.items(), key=lambda row: row[1])
    unit = (WIDTH - LABELS - 80) / rows[-1][1]
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" '
             f'height="{ROW * (len(rows) + 1) + 10}" font-family="sans-serif" font-size="14">',
             '<rect width="100%" height="100%" fill="#fff"/>',
             f'<text x="10" y="20" font-weight="bold">{title}</text>']
    for index, (name, taken) in enumerate(rows, 1):
        top, colour = ROW * index, "#1f6feb" if name == "cordon" else "#8c959f"
        parts += [f'<text x="10" y="{top + 18}">{name}</text>',
                  f'<rect x="{LABELS}" y="{top + 3}" width="{taken * unit:.1f}" height="20" '
                  f'fill="{colour}"/>',
                  f'<text x="{LABELS + taken * unit + 6:.1f}" y="{top + 18}">{taken:.1f} ms</text>']
    return "\n".join([*parts, "</svg>\n"])
