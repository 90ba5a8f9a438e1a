#!/usr/bin/env bats
# Sounds: AudioFolder, the audio transforms, and the config that tch init writes for them.

source "$BATS_TEST_DIRNAME/common.bash"

# tone FILE HERTZ RATE FRAMES [CHANNELS]: an 8-bit WAV. Its last channel alone holds the sine.
tone() {
    local numbers
    mapfile -t numbers < <(awk -v hertz="$2" -v rate="$3" -v frames="$4" -v channels="${5:-1}" '
        function put(n, size) { for (; size--; n = int(n / 256)) print n % 256 }
        BEGIN {
            put(1179011410, 4); put(36 + frames * channels, 4); put(1163280727, 4)
            put(544501094, 4); put(16, 4); put(1, 2); put(channels, 2); put(rate, 4)
            put(rate * channels, 4); put(channels, 2); put(8, 2)
            put(1635017060, 4); put(frames * channels, 4)
            for (i = 0; i < frames * channels; i++) {
                wave = 64 * sin(6.283185307 * hertz * int(i / channels) / rate)
                print int(128.5 + (i % channels == channels - 1 ? wave : 0))
            }
        }')
    mkdir -p "$(dirname "$1")"
    bytes "${numbers[@]}" >"$1"
}

# echoes SIZES BODY [LINE]...: echo.ini, which shows what a model gets, with these lines of [data].
echoes() {
    model echo.ini "float32[batch, $1]" "$2"
    printf '%s\n' '[data]' 'task = regress' "${@:3}" >>echo.ini
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    for i in 1 2 3 4; do
        tone "tones/low/$i.wav" $((300 + 20 * i)) 8000 $((400 + 100 * i))
        tone "tones/high/$i.wav" $((1500 + 90 * i)) 8000 $((400 + 100 * i))
    done
    tone tones/low/5.WAV 310 11025 900 2
    tone tones/high/5.WAV 1700 22050 1500 2
    tone new/high.wav 1650 44100 4000 2
    tone new/low.wav 350 4000 900
    touch tones/low/._1.wav tones/.DS_Store
}

@test "the config of tch init learns as it stands, and its model needs no data" {
    tch init tones >tones.ini
    holds "$(<tones.ini)" "10 in 2 classes; the commonest sample rate is 8000 Hz"
    expect 0 train tones.ini -o run --threads 1
    true_that "$(field valid_accuracy <<<"$output") == 1"
    rm -r tones
    expect 0 infer run/model.bin new
    equal "$(cut -f 1,2 <<<"$output" | xargs)" "new/high.wav high new/low.wav low"
    equal "$(tch infer run/best.pt new | cut -f 2 | xargs)" "high low"
}

@test "sounds of many rates are resampled as well after tch check has read them all" {
    tch init tones >tones.ini
    for threads in 1 3; do
        expect 0 check tones.ini --threads $threads train.epochs=2
        holds "$output" "a step"
    done
}

@test "tch init finds a set's parts" {
    mkdir set && mv tones set/train && cp -r set/train set/val
    tch init set >set.ini
    holds "$(<set.ini)" 'valid = AudioFolder(root + "/val"'
    expect 0 train set.ini train.epochs=1
}

@test "tch init balances the classes only if one is rare" {
    expect 0 init tones
    lacks "$output" balanced
    rm tones/low/[1-4].wav
    holds "$(tch init tones)" $'\nsampler = balanced'
}

@test "augmented training is the same for any number of threads" {
    tch init tones >tones.ini
    tch train tones.ini train.epochs=2 -o one --threads 1
    tch train tones.ini train.epochs=2 -o three --threads 3
    same_weights one/last.pt three/last.pt
}

@test "the rate is the commonest, and the length the longest but for outliers" {
    tone tones/low/endless.wav 300 8000 4000
    echoes '1, 800' 'x[:, 0, 2:4]' 'train = AudioFolder("tones")'
    tone quarter.wav 1000 8000 3
    expect 0 infer echo.ini quarter.wav
    equal "$output" "quarter.wav${TAB}0.5${TAB}0"
    holds "$stderr" "up to 0.5 s and are cut to 0.1 s"
}

@test "channels are mixed, kept or copied to suit the input" {
    tone mono.wav 2000 8000 4
    tone stereo.wav 2000 8000 4 2
    echoes '1, 800' 'x[:, :, 1]' 'train = AudioFolder("tones")'
    equal "$(tch infer echo.ini mono.wav stereo.wav | xargs)" "mono.wav 0.5 stereo.wav 0.25"
    echoes '2, 800' 'x[:, :, 1]' 'train = AudioFolder("tones")'
    equal "$(tch infer echo.ini mono.wav stereo.wav | xargs)" "mono.wav 0.5 0.5 stereo.wav 0 0.5"
}

@test "a model without a dataset takes each sound as it is" {
    model free.ini 'float32[batch, 1, frames]' '(0 * x + 1).sum(2)'
    equal "$(tch infer free.ini new | xargs)" "new/high.wav 4000 new/low.wav 900"
    echoes '1, 5, frames' '(0 * x + 1).sum((2, 3))' 'transform = [Spectrogram(8)]'
    tch export --bytecode echo.ini -o echo.bin
    equal "$(tch infer echo.bin new | xargs)" "new/high.wav 5005 new/low.wav 1130"
}

@test "a cut file is named, and the others still run" {
    echoes '1, 800' 'x[:, :, 0]' 'train = AudioFolder("tones")'
    head -c 900 new/low.wav >cut.wav
    expect 1 infer echo.ini cut.wav new/low.wav
    holds "${lines[0]}" "cut.wav${TAB}ERROR"
    holds "$stderr" "cut.wav: the sound is cut short"
    lacks "${lines[1]}" ERROR
}

@test "a damaged file stops training, unless skip_bad is set" {
    tch init tones >tones.ini
    head -c 200 new/low.wav >tones/low/cut.wav
    expect 0 train tones.ini train.epochs=1
    holds "$stderr" "cut.wav: the sound is cut short"
    sed -i 's/, skip_bad=True//' tones.ini
    expect 1 train tones.ini train.epochs=1
    holds "$stderr" "cut.wav: the sound is cut short"
}

@test "sounds in other formats are counted as they are skipped" {
    touch tones/low/a.MP3 tones/high/b.ogg
    expect 0 init tones
    holds "$stderr" "skipped 2 files under $PWD/tones; tch reads only WAV or FLAC sounds"
    rm tones/*/*.{wav,WAV}
    refused 1 "only files of other formats; convert them" init tones
}

@test "infer and eval see what validation saw, from bytecode alone" {
    tch init tones >tones.ini
    mkdir -p held/{high,low}
    cp new/high.wav held/high && cp new/low.wav held/low && cp new/low.wav held/high/wrong.wav
    expect 0 train tones.ini -o run train.epochs=20 'data.valid=AudioFolder("held")' \
        'train.loss=CrossEntropyLoss()'
    local loss
    loss=$(field valid_loss run/metrics.jsonl | tr ' ' '\n' | sort -g | head -1)
    mv run/model.bin . && rm -r run tones tones.ini
    expect 0 eval model.bin held --json
    close "$(field loss <<<"$output")" "$loss"
    equal "$(field samples <<<"$output")" 3
    expect 0 infer model.bin --top 2 < <(printf '%s\n' held/*/*)
    true_that "($(awk '{ sum -= log(index($1, "/" $2 "/") ? $3 : $5) } END { print sum / NR }' \
        <<<"$output") - $loss) ^ 2 < 1e-8"
    same "$(tch infer model.bin <new/low.wav | cut -f 2-)" "$(tch infer model.bin new/low.wav | cut -f 2-)"
    refused 1 "held/low is the folder of one class; give the folder that holds it" eval model.bin held/low
}

@test "an ONNX file says how its sounds are prepared" {
    tch init tones >tones.ini
    tch train tones.ini -o run train.epochs=1
    tch export --onnx run -o tones.onnx
    for words in '["high", "low"]' '{"sample_rate": 8000, "frames": 800}' \
        'MelSpectrogram(sample_rate=8000, n_fft=200' 'top_db=60)]'; do
        grep -qF "$words" tones.onnx
    done
    run ! grep -q 'Masking\|Normalize(' tones.onnx
}

@test "a validation set cannot have a rate of its own" {
    tch init tones >tones.ini
    refused 2 "the model takes 0.1 s at 8000 Hz" train tones.ini \
        'data.valid=AudioFolder("tones", sample_rate=16000)'
}

@test "a mask that follows Normalize is zero to the model" {
    echoes '1, 9, 101' 'w * (x.abs() < 1e-5).sum((1, 2, 3))' 'train = AudioFolder("tones")' \
        'transform = [Spectrogram(16), Normalize([-3], [2])]' \
        'train_transform = [Spectrogram(16), Normalize([-3], [2]), TimeMasking(50)]' \
        '[train]' 'loss(output) = output.mean()' 'optimizer = SGD()' 'steps = 1'
    expect 0 train echo.ini 'model.w=Parameter(torch.ones(1))'
    true_that "$(field loss <<<"$output") > 9"
}

@test "transforms that cannot apply say why" {
    while IFS='|' read -r transforms words; do
        echoes '1, 800' x 'train = AudioFolder("tones")' "transform = [$transforms]"
        run ! --separate-stderr "$TCH" infer echo.ini new/low.wav
        holds "$stderr" "$words"
    done <<'END'
Resample(44100, 16000)|expects 44100 Hz but new/low.wav reaches it at 8000 Hz
MelSpectrogram()|give AudioFolder sample_rate=16000
Spectrogram(), Resample(8000, 4000)|Resample needs a waveform
TimeMasking(5)|put Spectrogram or MelSpectrogram before it
Normalize([0], [2]), Spectrogram()|Spectrogram cannot follow Normalize
Spectrogram(64), MelScale(8, 8000)|write n_stft=33
Spectrogram(2048)|it has 800 frames, and n_fft=2048 needs 1025
Spectrogram(power=None)|complex numbers
Spectrogram(win_length=500)|win_length must be from 2 to 400
Spectrogram(window_fn=lambda n: torch.ones(3))|gives 3 numbers
MelSpectrogram(8000, f_min=5000)|below f_max, which is 4000
MFCC(8000, melkwargs={"n_mels": 20})|n_mfcc must be from 1 to 20
MFCC(8000, melkwargs={"nmels": 20})|n_mels
Resample(8000, 7999, rolloff=1e-9)|would be too large
END
}

@test "inspect gives a sound's rate and sizes" {
    expect 0 inspect new/high.wav
    holds "$output" "44100 Hz"
    holds "$output" "[2, 4000]"
}
