# shellcheck shell=sh
expect 1 2023 31
expect 2 2023 28
expect 4 2023 30
