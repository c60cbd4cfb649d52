# shellcheck shell=sh
# days_in_month MONTH YEAR
days_in_month() {
    case $1 in
    2) echo 28 ;;
    4 | 6 | 9 | 11) echo 30 ;;
    *) echo 31 ;;
    esac
}
