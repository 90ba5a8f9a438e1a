# What the tests of hub folders share.

# folder NAME TYPE MEMBERS: a config.json, and the first weights of the model that it describes.
folder() {
    mkdir -p "$1"
    echo "{\"model_type\": \"$2\", $3}" >"$1/config.json"
    local overrides
    mapfile -t overrides < <(grep -oP '"\w+": (\[[^]]*]|{[^}]*}|[^,]+)' <<<"$3" |
        sed -E 's/^"(\w+)": /args.\1=/; s/=true/=True/')
    tch export --safetensors "$ROOT/models/hub/$2.ini" "${overrides[@]}" -q -o "$1/model.safetensors"
}
