"""What runs in the child process, beside a submission. The grader itself never imports torch."""
