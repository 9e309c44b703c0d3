"""From fragments to runs: cut into attempts, stitch resumes, merge copies, name and finish."""
