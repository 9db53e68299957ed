# shellcheck shell=bash
# Completion of kernelpad for bash. The program says what fits.

_kernelpad() {
    local word words=() answer line=${COMP_LINE:0:COMP_POINT}
    # bash cuts words at = and : too. Pieces with no space between them are one word again.
    for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        if [[ $line == [[:space:]]* || ${#words[@]} == 0 ]]; then
            line=${line#"${line%%[![:space:]]*}"}
            words+=("")
        fi
        words[-1]+=${line:0:${#word}}
        line=${line:${#word}}
    done

    mapfile -t answer < <("${1/#\~\//$HOME/}" __complete "${words[@]:1}" 2> /dev/null)
    COMPREPLY=()
    case ${answer[0]-} in
    :files) compopt -o default ;;
    :folders) compopt -o dirnames ;;
    *) COMPREPLY=("${answer[@]%%$'\t'*}") ;;
    esac
}

complete -F _kernelpad kernelpad
