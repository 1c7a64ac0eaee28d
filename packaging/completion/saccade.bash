# Completion for bash. It reads the program's own --help, so it knows whatever this version takes.

_saccade_commands() {
  sed -n '/^S[Uu][Bb][A-Za-z]*:$/,$s/^  \([a-z][a-z-]*\).*/\1/p' <<<"$1"
}

# Prints "FLAG VALUE" for each long and short flag.
_saccade_flags() {
  sed -nE 's/^ +((-[a-z]), *)?(--[a-z-]+)( ([^ ]+))?.*/\3 \5\n\2 \5/p' <<<"$1" | grep '^-'
}

_saccade() {
  local current=$2 previous=$3 command=("${1/#\~/$HOME}") help word flag value choices=
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word =~ ^[a-z]+$ ]] || break
    command+=("$word")
  done
  help=$("${command[@]}" --help 2>/dev/null) || return

  # Bash splits --flag=value into three words.
  [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
  while read -r flag value; do
    [[ $flag != "$previous" || -z $value ]] || break
  done < <(_saccade_flags "$help")

  if [[ $value == [a-z]*\|* ]]; then
    value=${value%%\[*}
    choices=${value//|/ }
  elif [[ $flag == --model || ${command[*]:1:2} =~ ^model\ (get|show)$ && $current != -* ]]; then
    choices=$("${command[0]}" model list 2>/dev/null | sed -n 's/^\([a-z][^ ]*\).*/\1/p')
  elif [[ -z $flag && $current == -* ]]; then
    choices=$(_saccade_flags "$help" | cut -d' ' -f1)
  elif [[ -z $flag ]]; then
    choices=$(_saccade_commands "$help")
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

# With no reply, bash completes file names.
complete -o default -F _saccade saccade
