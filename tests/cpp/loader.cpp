// loader PLUGIN ARGUMENT...: runs the plug-in's `main`, keeping its symbols to itself.
#include <dlfcn.h>

int main(int count, char** arguments) {
    void* plugin = dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL);
    if (!plugin) return 3;
    return reinterpret_cast<int (*)(int, char**)>(dlsym(plugin, "main"))(count - 1, arguments + 1);
}
