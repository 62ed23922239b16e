# shellcheck shell=bash
# Starts llama.cpp's servers and talks to them, with nothing but bash. bench/ uses it too.

now_us() { echo "${EPOCHREALTIME/[.,]/}"; }

# serve PORT MODEL [PREFIX...]: starts one in the background, under the command that is given.
serve() {
  "${@:3}" llama-server --model "$2" --port "$1" --host 127.0.0.1 --ctx-size 1024 --parallel 1 \
    --threads 1 --cache-ram 0 --no-warmup --fit off --no-webui >"server.$1.log" 2>&1 &
}

# ask PORT METHOD PATH [BODY]: prints the reply, and fails unless its status is 200.
ask() (
  exec 3<>"/dev/tcp/127.0.0.1/$1" || exit
  local body=${4-} reply
  printf '%s %s HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s' "$2" "$3" ${#body} "$body" >&3
  reply=$(cat <&3) && [[ $reply == "HTTP/1."?" 200"* ]] && echo "${reply#*$'\r\n\r\n'}"
) 2>/dev/null

# await_server PORT
await_server() {
  local deadline=$((SECONDS + 300))
  until ask "$1" GET /health >/dev/null; do
    ((SECONDS < deadline)) || { tail "server.$1.log" && return 1; }
    sleep 0.005
  done
}

# greedy_text PORT N_TOKENS: prints what follows a fixed prompt, as it stands in the JSON.
greedy_text() {
  local reply
  reply=$(ask "$1" POST /completion "{\"prompt\": \"Once upon a time\", \"n_predict\": $2,
    \"samplers\": [\"top_k\"], \"top_k\": 1, \"ignore_eos\": true, \"cache_prompt\": false}") &&
    [[ $reply =~ \"content\":\"(.+)\",\"tokens\": ]] && echo "${BASH_REMATCH[1]}"
}

# Ends the shell's background jobs.
stop_servers() {
  local pids
  mapfile -t pids < <(jobs -p)
  ((${#pids[@]} == 0)) || { kill "${pids[@]}" 2>/dev/null || true; wait "${pids[@]}" || true; }
}
