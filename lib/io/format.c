/* Recognises files by their first and last bytes. */
#include "io/format.h"

#include "base/encoding.h"
#include "io/archive/gzip.h"
#include "io/archive/zip.h"
#include "io/array/idx.h"
#include "io/array/npy.h"
#include "io/bytecode/bytecode.h"
#include "io/bytes.h"
#include "io/image/image.h"
#include "io/sound.h"
#include "io/weights/safetensors.h"
#include "io/weights/torch.h"

enum { TEXT_HEAD_SIZE = 4 << 10, ZIP_TAIL_SIZE = 64 << 10 };

/* A kind of zip record that holds an entry's name. */
typedef struct {
    const char *signature;
    size_t length_at, name_at;
} ZipRecord;

static const ZipRecord local_header = {"PK\3\4", 26, 30}, directory_entry = {"PK\1\2", 28, 46};

static bool name_ends_with(File bytes, const ZipRecord *record, const char *suffix)
{
    if (bytes.size < record->name_at)
        return false;
    size_t length = load_little(bytes.data + record->length_at, 2), size = strlen(suffix);
    size_t end = record->name_at + length;
    return length >= size && end <= bytes.size &&
           memcmp(bytes.data + end - size, suffix, size) == 0;
}

static bool first_entry_is(const File *file, const char *suffix)
{
    return is_zip(file) && name_ends_with(*file, &local_header, suffix);
}

/* Searches the end of the archive's directory. */
static bool late_entry_is(const File *file, const char *suffix)
{
    if (!is_zip(file))
        return false;
    const char *signature = directory_entry.signature;
    File rest = file_from(file, (size_t)max_i64((int64_t)file->size - ZIP_TAIL_SIZE, 0));
    for (const uint8_t *found; (found = memmem(rest.data, rest.size, signature, 4));) {
        size_t offset = (size_t)(found - rest.data);
        if (name_ends_with(file_from(&rest, offset), &directory_entry, suffix))
            return true;
        rest = file_from(&rest, offset + 1);
    }
    return false;
}

static bool is_npz(const File *file)
{
    bool is_empty_archive = is_zip(file) && !file_starts_with(file, local_header.signature, 4);
    return is_empty_archive || first_entry_is(file, ".npy");
}

static bool is_torchscript(const File *file)
{
    return late_entry_is(file, "/constants.pkl");
}

static bool is_torch(const File *file)
{
    return is_legacy_torch(file) || first_entry_is(file, "/data.pkl") ||
           late_entry_is(file, "/data.pkl");
}

/* ONNX has no magic string, but writers begin with field 1, a small IR version, and go on to
 * another field of ModelProto. */
static bool is_onnx(const File *file)
{
    static const char later_tags[] = "\x12\x1a\x22\x28\x32\x3a\x42\x72";
    return file->size > 2 && file->data[0] == 0x08 && file->data[1] >= 1 && file->data[1] < 32 &&
           memchr(later_tags, file->data[2], sizeof later_tags - 1);
}

static bool is_text(const File *file)
{
    static const char controls[] = "\t\n\v\f\r\x1a\x1b";
    char head[TEXT_HEAD_SIZE * ENCODING_GROWTH];
    size_t mark_size, size = (size_t)min_i64((int64_t)file->size, TEXT_HEAD_SIZE);
    Encoding encoding = encoding_detect(file->data, size, &mark_size);
    size = encoding_convert(encoding, file->data, size, true, head).written;
    for (size_t i = 0; i < size; i++)
        if ((uint8_t)head[i] < ' ' && !memchr(controls, head[i], sizeof controls - 1))
            return false;
    return true;
}

/* The first match wins. */
static const struct {
    FileFormat format;
    bool (*matches)(const File *file);
    const char *title;
} formats[] = {
    {FORMAT_PNG, is_png, "a PNG image"},
    {FORMAT_JPEG, is_jpeg, "a JPEG image"},
    {FORMAT_WEBP, is_webp, "a WebP image"},
    {FORMAT_WAV, is_wav, "a WAV sound"},
    {FORMAT_FLAC, is_flac, "a FLAC sound"},
    {FORMAT_BYTECODE, is_bytecode, "bytecode"},
    {FORMAT_NPY, is_npy, "a NumPy array"},
    {FORMAT_NPZ, is_npz, "a NumPy archive"},
    {FORMAT_TORCHSCRIPT, is_torchscript, "a TorchScript archive"},
    {FORMAT_TORCH, is_torch, "a torch.save file"},
    {FORMAT_ZIP, is_zip, "a zip archive"},
    {FORMAT_SAFETENSORS, is_safetensors, "a safetensors file"},
    {FORMAT_GZIP, is_gzip, "a gzip file"},
    {FORMAT_IDX, is_idx, "an IDX file"},
    {FORMAT_ONNX, is_onnx, "an ONNX model"},
    {FORMAT_SAFETENSORS_INDEX, is_safetensors_index, "an index of safetensors shards"},
    {FORMAT_TEXT, is_text, "a text file"},
};

FileFormat format_of(const File *file)
{
    for (int i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].matches(file))
            return formats[i].format;
    return FORMAT_UNKNOWN;
}

const char *format_title(FileFormat format)
{
    for (int i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].format == format)
            return formats[i].title;
    return "a file of unknown format";
}
