# Completion of kernelpad for fish. The program says what fits.

function __kernelpad_complete
    set -l words (commandline --tokenize --current-process --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l program (string replace --regex '^~/' $HOME/ -- $words[1])
    set -l answer ($program __complete $words[2..] "$typed" 2> /dev/null)
    set -l flag (string match --regex -- '^--[^=]+=' "$typed")
    set -l value (string replace --regex -- '^--[^=]+=' '' "$typed")
    switch "$answer[1]"
        case :files
            # A command that has no completion of its own gets paths.
            set answer (complete --do-complete "__kernelpad_path $value")
        case :folders
            set answer (complete --do-complete "__kernelpad_path $value" | string match -- '*/')
    end
    string join \n -- "$flag"$answer
end

complete --command kernelpad --no-files --arguments '(__kernelpad_complete)'
