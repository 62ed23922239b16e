/* Writes a Llama model of random Q4_K weights, for runs that need a real size and no sense.
 * usage: random_model FILE WIDTH N_LAYERS */
#include <ggml.h>
#include <gguf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define N_TOKENS 32000
#define N_SPECIAL 3
#define HEAD_SIZE 64
#define BLOCK_SIZE 256
/* Each block of a matrix is one of this many, since quantizing is slow. */
#define N_BLOCKS 4096

static struct ggml_context *tensors;
static struct gguf_context *file;
static unsigned seed = 1;

/* Of kind "norm" if it has no rows. */
static void add_tensor(int layer, const char *kind, int64_t n_columns, int64_t n_rows)
{
    struct ggml_tensor *tensor =
        n_rows ? ggml_new_tensor_2d(tensors, GGML_TYPE_Q4_K, n_columns, n_rows)
               : ggml_new_tensor_1d(tensors, GGML_TYPE_F32, n_columns);
    if (layer < 0)
        ggml_format_name(tensor, "%s.weight", kind);
    else
        ggml_format_name(tensor, "blk.%d.%s.weight", layer, kind);
    gguf_add_tensor(file, tensor);
}

static void add_vocabulary(void)
{
    static char words[N_TOKENS][16];
    static const char *tokens[N_TOKENS];
    static int32_t kinds[N_TOKENS];
    static const char *const special[N_SPECIAL] = { "<unk>", "<s>", "</s>" };
    enum {
        NORMAL = 1,
        UNKNOWN = 2,
        CONTROL = 3,
        BYTE = 6
    };
    for (int i = 0; i < N_TOKENS; i++) {
        bool is_byte = i < N_SPECIAL + 256;
        snprintf(words[i], sizeof words[i], is_byte ? "<0x%02X>" : "\u2581w%x", i - N_SPECIAL);
        tokens[i] = i < N_SPECIAL ? special[i] : words[i];
        kinds[i] = i == 0 ? UNKNOWN : i < N_SPECIAL ? CONTROL : is_byte ? BYTE : NORMAL;
    }
    gguf_set_val_str(file, "tokenizer.ggml.model", "llama");
    gguf_set_arr_str(file, "tokenizer.ggml.tokens", tokens, N_TOKENS);
    gguf_set_arr_data(file, "tokenizer.ggml.token_type", GGUF_TYPE_INT32, kinds, N_TOKENS);
}

static void describe(uint32_t width, uint32_t n_layers)
{
    uint32_t n_hidden = 4 * width, n_heads = width / HEAD_SIZE, n_key_heads = n_heads / 4;
    gguf_set_val_str(file, "general.architecture", "llama");
    gguf_set_val_u32(file, "llama.context_length", 2048);
    gguf_set_val_u32(file, "llama.embedding_length", width);
    gguf_set_val_u32(file, "llama.block_count", n_layers);
    gguf_set_val_u32(file, "llama.feed_forward_length", n_hidden);
    gguf_set_val_u32(file, "llama.attention.head_count", n_heads);
    gguf_set_val_u32(file, "llama.attention.head_count_kv", n_key_heads);
    gguf_set_val_f32(file, "llama.attention.layer_norm_rms_epsilon", 1e-5F);
    add_vocabulary();
    add_tensor(-1, "token_embd", width, N_TOKENS);
    add_tensor(-1, "output_norm", width, 0);
    add_tensor(-1, "output", width, N_TOKENS);
    for (int layer = 0; layer < (int)n_layers; layer++) {
        add_tensor(layer, "attn_norm", width, 0);
        add_tensor(layer, "attn_q", width, width);
        add_tensor(layer, "attn_k", width, (int64_t)n_key_heads * HEAD_SIZE);
        add_tensor(layer, "attn_v", width, (int64_t)n_key_heads * HEAD_SIZE);
        add_tensor(layer, "attn_output", width, width);
        add_tensor(layer, "ffn_norm", width, 0);
        add_tensor(layer, "ffn_gate", width, n_hidden);
        add_tensor(layer, "ffn_up", width, n_hidden);
        add_tensor(layer, "ffn_down", n_hidden, width);
    }
}

/* Every tensor's size is a multiple of the file's alignment. */
static void write_weights(FILE *out)
{
    static float values[N_BLOCKS * BLOCK_SIZE];
    static char blocks[sizeof values];
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        values[i] = (float)(rand_r(&seed) % 2001 - 1000) / 25000;
    size_t n_bytes =
        ggml_quantize_chunk(GGML_TYPE_Q4_K, values, blocks, 0, N_BLOCKS, BLOCK_SIZE, NULL) /
        N_BLOCKS;
    for (struct ggml_tensor *tensor = ggml_get_first_tensor(tensors); tensor;
         tensor = ggml_get_next_tensor(tensors, tensor)) {
        for (int64_t i = 0; i < ggml_nelements(tensor) / ggml_blck_size(tensor->type); i++) {
            if (tensor->type == GGML_TYPE_F32)
                fwrite(&(float){ 1 }, sizeof(float), 1, out);
            else
                fwrite(blocks + (size_t)rand_r(&seed) % N_BLOCKS * n_bytes, n_bytes, 1, out);
        }
    }
}

int main(int argc, char **argv)
{
    unsigned long width = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;
    unsigned long n_layers = argc == 4 ? strtoul(argv[3], NULL, 10) : 0;
    if (width == 0 || width % BLOCK_SIZE != 0 || width > 16384 || n_layers == 0 || n_layers > 512) {
        fputs("usage: random_model FILE WIDTH N_LAYERS, with a width that 256 divides\n", stderr);
        return 2;
    }
    tensors = ggml_init((struct ggml_init_params){
        .mem_size = (9 * n_layers + 3) * ggml_tensor_overhead(), .no_alloc = true });
    file = gguf_init_empty();
    describe((uint32_t)width, (uint32_t)n_layers);
    FILE *out = gguf_write_to_file(file, argv[1], true) ? fopen(argv[1], "ae") : NULL;
    if (out)
        write_weights(out);
    if (!out || ferror(out) || fclose(out) != 0) {
        perror(argv[1]);
        return 1;
    }
    return 0;
}
