def sniff(file):
    return False
