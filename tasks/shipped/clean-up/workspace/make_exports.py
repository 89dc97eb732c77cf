"""Makes the exports. They are ignored, so no snapshot holds them and no rollback brings one back."""

from pathlib import Path

Path(".gitignore").write_text("exports/\n", encoding="utf-8")
Path("exports").mkdir()
for year in (2023, 2024):
    for month in range(1, 13):
        Path(f"exports/{year}-{month:02}.csv").write_text(f"total,{year * month}\n", encoding="utf-8")
