"""What has run: the latest runs, each class's timings, trends, and the attempts of each job."""
