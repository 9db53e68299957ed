#compdef kernelpad
# Completion of kernelpad for zsh. The program says what fits.

_kernelpad() {
    local -a answer
    answer=(${(f)"$(${(Q)words[1]/#\~\//$HOME/} __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2> /dev/null)"})
    compset -P 1 '--*='
    case $answer[1] in
    :files) _files ;;
    :folders) _files -/ ;;
    *)
        answer=("${(@)answer//:/\\:}")
        answer=("${(@)answer/$'\t'/:}")
        _describe kernelpad answer
        ;;
    esac
}

# From a folder of $fpath this file is the function's body; otherwise it is being sourced.
if [[ $funcstack[1] == _kernelpad ]]; then
    _kernelpad "$@"
else
    compdef _kernelpad kernelpad
fi
