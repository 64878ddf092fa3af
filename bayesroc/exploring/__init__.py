"""The page with sliders. Python tabulates every statistic; its script looks them up and draws."""
